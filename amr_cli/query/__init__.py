"""What is asked for, in the form that a model can score."""
