# conda env create -f environment.yml && conda activate confdist && make
name: confdist
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - make
  # the library
  - charset-normalizer>=3.3
  - cloudpickle>=3.0
  - formulaic>=1.2
  - joblib>=1.4
  - matplotlib-base>=3.9
  - numpy>=2.0
  - openpyxl>=3.1.5
  - pandas>=2.2.2
  - scipy>=1.15
  - tqdm>=4.66
  # notebooks and batches
  - distributed>=2024.8
  - ipykernel>=6.29
  - ipywidgets>=8.1
  - jinja2>=3.1
  - jupyterlab>=4.2
  - jupytext>=1.16
  - markdown-it-py>=3
  - papermill>=2.6
  - psutil>=5.9
  - ruamel.yaml>=0.18
  # tests
  - hypothesis
  - mpmath
  - mypy
  - nbval>=0.11
  - pytest>=8
  - pytest-xdist
  - ruff
  # the site
  - hatchling>=1.27
  - myst-nb>=1.1
  - sphinx>=8
  - sphinx-book-theme>=1.1
  - sphinx-copybutton>=0.5.2
  - pip
  - pip:
      - playwright>=1.45
      - sphinx-mathjax-offline
      - -e .
