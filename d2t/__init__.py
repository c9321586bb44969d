"""Data-to-text generation from scratch, to be read beside its papers.

li_*         Li et al. 2021, tables to text, and nothing else. Start at li_config.
devti_*      Yan & Zhu 2022, news to reports, and nothing else. Start at devti_config.
table_*      what we add around the first: box scores, extensions, baselines and scores
report_*     what we add around the second: labels, extensions, baselines and scores
check_*      the fact checker
explain_*    the page that shows a model at work
exercise*    coursework
the rest     parts, metrics and plumbing, which the README's map lists
"""
