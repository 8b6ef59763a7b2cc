"""The tool loop, in which a model looks into a run until its answer is accepted."""
