"""Graphs for control flow, for the operators that need others beside them, and for the rules.

A scene that fails gives the profile its subject, unless an earlier statement explains the failure.
So the plainer scenes come first. A subject that begins with "habit" is a trait of runtimes in which
the scene works.
"""

from . import control_flow, forms, patterns, sizes

SCENES = [scene for family in (control_flow, sizes, forms, patterns) for scene in family.SCENES]
