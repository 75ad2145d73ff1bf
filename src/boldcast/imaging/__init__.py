"""From raw images to ROI signals and confounds."""
