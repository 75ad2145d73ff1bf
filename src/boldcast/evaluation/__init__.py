"""The one protocol that splits participants, fits models and scores them."""
