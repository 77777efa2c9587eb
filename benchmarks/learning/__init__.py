"""The accuracy and safety of the default learner, beside other tools in the same run."""
