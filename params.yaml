# Every setting that changes a result. docs/settings.md describes each one.

# Which of the `suites` below to run.
suite: quick
# Run just these experiments, from any suite: [resnet18], [orders+ablation], [orders+by-size].
only: []
# Replace every experiment's number of splits (30) or epochs, for a faster and rougher run.
splits: null
epochs: null
# balanced (the default) tests the bearings of a class equally often; independent is the paper's way.
sampling: null
# auto trades a little rounding for speed in large networks; float32 does not.
precision: auto

cwru:
  # The paper's healthy recordings. 97 (no load) can stand in for any that you lack.
  healthy: [98, 99, 100]

# Your own rigs, as `name: {manifest: path/to/manifest.csv}`.
# Public ones, as `name: {public: NAME}`; uored, paderborn and hust are predefined.
datasets: {}
# What the suite `rigs` holds out in turn (by default cwru and all `datasets`), and only tests on.
rigs: []
test_rigs: []

# Batch size, learning rate and epochs are the paper's Table 1. `tune: true` selects them within
# each split's training bearings; `tune: paper` selects once, on all bearings, which is optimistic.
experiments:
  orders: {estimator: orders, representation: orders}
  rig-invariant: {estimator: rig-invariant, representation: rig-invariant}
  envelope: {estimator: envelope, representation: envelope}
  forest: {estimator: forest, representation: statistics}
  svm: {estimator: svm, representation: statistics}
  wdcnn-time:
    network: wdcnn
    representation: time
    batch_size: 32
    learning_rate: 1.0e-4
    epochs: 6
    tune: false
  wdcnn-spectrum:
    network: wdcnn
    representation: spectrum
    batch_size: 32
    learning_rate: 1.0e-3
    epochs: 8
    tune: false
  wdcnn-cepstrum:
    network: wdcnn
    representation: cepstrum
    batch_size: 32
    learning_rate: 1.0e-3
    epochs: 6
    tune: false
  resnet18:
    network: resnet18
    representation: spectrogram
    batch_size: 128
    learning_rate: 1.0e-5
    epochs: 4
    tune: false
  resnet34:
    network: resnet34
    representation: spectrogram
    batch_size: 128
    learning_rate: 1.0e-5
    epochs: 3
    tune: false
  resnet50:
    network: resnet50
    representation: spectrogram
    batch_size: 128
    learning_rate: 1.0e-6
    epochs: 7
    tune: false
  resnet101:
    network: resnet101
    representation: spectrogram
    batch_size: 128
    learning_rate: 1.0e-6
    epochs: 9
    tune: false
  cnn7:
    network: cnn7
    representation: spectrogram
    batch_size: 32
    learning_rate: 1.0e-5
    epochs: 1
    tune: false
  cnn9:
    network: cnn9
    representation: spectrogram
    batch_size: 64
    learning_rate: 1.0e-3
    epochs: 5
    tune: false
  mobilenet-v3-large:
    network: mobilenet-v3-large
    representation: spectrogram
    batch_size: 32
    learning_rate: 1.0e-4
    epochs: 7
    tune: false
  regnet-x-1-6gf:
    network: regnet-x-1-6gf
    representation: spectrogram
    batch_size: 64
    learning_rate: 1.0e-4
    epochs: 3
    tune: false
  convnext-tiny:
    network: convnext-tiny
    representation: spectrogram
    batch_size: 64
    learning_rate: 1.0e-4
    epochs: 1
    tune: false
  swin-v2-tiny:
    network: swin-v2-tiny
    representation: spectrogram
    batch_size: 64
    learning_rate: 1.0e-4
    epochs: 3
    tune: false
  vit-b-16:
    network: vit-b-16
    representation: spectrogram
    batch_size: 64
    learning_rate: 1.0e-6
    epochs: 1
    tune: false
  efficientnet-v2-small:
    network: efficientnet-v2-small
    representation: spectrogram
    batch_size: 64
    learning_rate: 1.0e-4
    epochs: 1
    tune: false
  maxvit-t:
    network: maxvit-t
    representation: spectrogram
    batch_size: 32
    learning_rate: 1.0e-5
    epochs: 1
    tune: false

# The grid for networks with `tune`. Each candidate is scored on validation folds after every epoch.
tuning:
  batch_sizes: [32, 64, 128]
  learning_rates: [1.0e-7, 1.0e-6, 1.0e-5, 1.0e-4, 1.0e-3]
  epochs: 10

# Changes that apply to any experiment. EXPERIMENT+STUDY runs them all and tabulates them;
# EXPERIMENT+VARIANT runs one.
studies:
  ablation:
    title: Ablations (the paper's Table 3)
    variants:
      separate: {per_location: true}
      by-size: {protocol: by-size}
      one-to-two: {ratio: "1:2"}
      half: {train_fraction: 0.5}
      baseline: {per_location: true, protocol: by-size, ratio: "1:2"}
  leakage:
    title: The price of leakage
    variants:
      random-windows: {protocol: leaky-random-windows}
      by-load: {protocol: leaky-by-load}
      side-disjoint: {protocol: side-disjoint}

# `figures` names the experiments that get ROC curves and boxplots (by default the first).
# `set` changes every experiment of the suite.
suites:
  quick:
    experiments: [wdcnn-cepstrum+ablation, orders]
    figures: [wdcnn-cepstrum, orders]
  demo:
    experiments: [wdcnn-cepstrum+ablation, orders]
    set: {dataset: simulated, splits: 5, overlap: 0.85}
  leakage:
    experiments: [wdcnn-cepstrum+leakage, orders+leakage]
  # Each experiment across the rigs, once, and as EXPERIMENT+RIG within each rig.
  rigs:
    experiments: [rig-invariant, orders, wdcnn-cepstrum, forest, svm, envelope]
    set: {splits: 6, overlap: 0.85}
    cross_rig: {splits: 1}
  paper:
    experiments: [resnet18+ablation]
    tables:
      Smaller models (the paper's Table 4): [cnn9, cnn7, mobilenet-v3-large, regnet-x-1-6gf]
      Larger models (the paper's Table 5):
        [convnext-tiny, swin-v2-tiny, vit-b-16, efficientnet-v2-small, maxvit-t]
      The ResNet family (the paper's Table 6): [resnet34, resnet50, resnet101]
      1D representations (the paper's Table 7): [wdcnn-time, wdcnn-spectrum, wdcnn-cepstrum]
