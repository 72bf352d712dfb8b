"""Sphinx's settings."""

project = html_title = "schedlab"
extensions = ["myst_parser", "IPython.sphinxext.ipython_console_highlighting"]
myst_heading_anchors = 4
smartquotes = False
# A lesson shows some code that is wrong on purpose, and Pygments has no lexer for CSV.
suppress_warnings = ["misc.highlighting_failure"]

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = html_use_index = False
# A summary is fetched, which a page that was opened from disk may not do.
html_show_search_summary = False
