"""Every guess about an input: the layout of a file, the role of each column, and what its cells spell.

The data decides before a name does. Where two readings stay plausible, an error names both.
"""
