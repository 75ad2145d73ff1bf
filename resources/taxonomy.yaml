# Which questions ask about the same thing, for `benefit`. To change it, copy it and name the copy:
#   models: [{name: benefit, taxonomy: taxonomy.yaml}]
#
# A category holds categories, questions or both. Its own questions become one feature.
# A question is a clinical column, or has these keys:
#   question      the column
#   also          a secondary category, which it feeds too
#   flags         self-rated; past (kept apart from the present); reversed (high means less)
#   range         lowest and highest score, for a column that is on none of the built-in scales
#   present_from  the lowest score that is a yes, where most of a category's questions are binary
mood:
  sadness:
    [hamd17_01, madrs_01, madrs_02, {question: qids_05, flags: [self-rated]}, {question: phq9_02, flags: [self-rated]}]
  interest:
    [hamd17_07, madrs_08, {question: qids_13, flags: [self-rated]}, {question: phq9_01, flags: [self-rated]}]
  guilt: [hamd17_02]
  worthlessness: [{question: qids_11, flags: [self-rated]}, {question: phq9_06, flags: [self-rated]}]
  hopelessness: [{question: madrs_09, also: mood/guilt}]
  elevation: [ymrs_01]
  irritability: [ymrs_05]
suicidality:
  [hamd17_03, madrs_10, {question: qids_12, flags: [self-rated]}, {question: phq9_09, flags: [self-rated]}]
anxiety:
  psychic: [hamd17_10, madrs_03]
  somatic: [hamd17_11]
  hypochondriasis: [hamd17_15]
sleep:
  - madrs_04
  - {question: phq9_03, flags: [self-rated]}
  - early insomnia: [hamd17_04, {question: qids_01, flags: [self-rated]}]
    middle insomnia: [hamd17_05, {question: qids_02, flags: [self-rated]}]
    late insomnia: [hamd17_06, {question: qids_03, flags: [self-rated]}]
    hypersomnia: [{question: qids_04, flags: [self-rated]}]
appetite:
  - {question: phq9_05, flags: [self-rated]}
  - reduced: [madrs_05, {question: qids_06, flags: [self-rated]}]
    increased: [{question: qids_07, flags: [self-rated]}]
    weight loss: [hamd17_16, {question: qids_08, flags: [self-rated]}]
    weight gain: [{question: qids_09, flags: [self-rated]}]
somatic:
  fatigue:
    [hamd17_13, madrs_07, {question: qids_14, flags: [self-rated]}, {question: phq9_04, flags: [self-rated]}]
  gastrointestinal: [{question: hamd17_12, also: appetite/reduced}]
  sexual: [hamd17_14, {question: qlesq_09, flags: [self-rated, reversed]}]
psychomotor:
  - {question: phq9_08, flags: [self-rated]}
  - retardation: [hamd17_08, {question: qids_15, flags: [self-rated]}]
    agitation: [hamd17_09, {question: qids_16, flags: [self-rated]}]
cognition:
  concentration: [madrs_06, {question: qids_10, flags: [self-rated]}, {question: phq9_07, flags: [self-rated]}]
  insight: [hamd17_17, ymrs_11]
impairment:
  - {question: qlesq_08, flags: [self-rated, reversed]}
  - work: [{question: qlesq_03, flags: [self-rated, reversed]}]
    household: [{question: qlesq_04, flags: [self-rated, reversed]}]
    leisure: [{question: qlesq_07, flags: [self-rated, reversed]}]
    mobility: [{question: qlesq_12, flags: [self-rated, reversed]}]
    relationships:
      social: [{question: qlesq_05, flags: [self-rated, reversed]}]
      family: [{question: qlesq_06, flags: [self-rated, reversed]}]
