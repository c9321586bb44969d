"""Data-to-text generation from scratch, to be read beside its papers.

table_*      Li et al. 2021: box scores to game summaries
report_*     Yan & Zhu 2022: financial news to analyst reports
exercise*    coursework, made from both
the rest     parts that know nothing of basketball or finance, and can be used alone
"""
