"""Train with your own code, and hand the logits back. Add own.yaml's `my-loop` to params.yaml."""

from sklearn.linear_model import Ridge

from bearingbench import Benchmark

benchmark = Benchmark("my-loop")
features, labels = benchmark.arrays()
for split, (train, test) in enumerate(benchmark.cv):
    model = Ridge().fit(features[train], labels[train])
    benchmark.submit(split, model.predict(features[test]))
