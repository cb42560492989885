# For `snakemake --sdm conda`, or `conda env create` followed by `pip install --no-deps -e .`
name: bearingbench
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - pip:
      - charset-normalizer==3.5.3
      - dvc==3.68.0
      - filelock==4.7.0
      - h5py==3.16.0
      - Jinja2==3.1.6
      - matplotlib==3.11.2
      - numpy==2.4.6
      - pandas==3.1.2
      - platformdirs==4.16.0
      - pooch==1.9.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - requests==2.34.2
      - rich==15.0.0
      - ruamel.yaml==0.19.1
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - seaborn==0.13.2
      - snakemake==9.27.2
      - snakemake-executor-plugin-slurm==2.8.0
      - soundfile==0.14.0
      - torch==2.14.1
      - torchvision==0.29.1
      - tqdm==4.70.2
      - typer==0.35.0
