"""Sphinx settings. Build with: python -m sphinx -W docs docs/_build"""

import shutil
from pathlib import Path

import skspk

project = "skspk"
author = copyright = "the skspk developers"
release = skspk.__version__

extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc", "myst_nb"]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
html_theme = "pydata_sphinx_theme"
html_title = f"skspk {release}"
html_theme_options = {"navbar_center": []}
html_sidebars = {"**": ["pages"]}

autodoc_typehints = "none"
default_role = "literal"
numpydoc_show_class_members = False
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"

# Sphinx reads nothing outside its source folder.
here = Path(__file__).parent
shutil.copytree(here.parent / "notebooks", here / "generated" / "notebooks", dirs_exist_ok=True)
