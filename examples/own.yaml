# Copy my_models.py into a study folder, then: snakemake --cores all --configfile own.yaml
only: [my-network, my-estimator]
experiments:
  my-network:
    network: my_models:small_network
    options: {width: 8}
    representation: cepstrum
    batch_size: 64
    learning_rate: 1.0e-3
    epochs: 3
  my-estimator:
    estimator: my_models:logistic
    representation: my_models:band_energies
    window: 4096
    tune: true
    grid: {strength: [0.1, 10]}
  my-loop:
    external: true
    representation: my_models:band_energies
    window: 4096
