"""One options class and one entry function for each command. The command line and Python both call them.

A module here imports its engine inside the entry function, so that `--help` starts without any.
"""
