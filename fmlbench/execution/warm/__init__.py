"""Warm starts: a stage is forked from a process that has already imported the task's libraries.

The supervisor starts the stage's sandbox as for any command, with a placeholder in it. A fork of
the warm process joins the placeholder's namespaces, confines itself, and runs the script.
"""
