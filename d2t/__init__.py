"""d2t: data-to-text generation from scratch, to be read beside its papers.

Modules named `table_*` implement Li et al. 2021. The others know nothing of basketball and can
be used alone. Nothing is imported here, so that a command pays only for the modules it uses.
"""
