# The cross-rig leaderboard. docs/rigs.md gives the command and the layout of the recordings.
suite: rigs
cwru:
  healthy: [97, 98]
rigs: [cwru, hit-sm, adi]
test_rigs: [mfpt]
datasets:
  hit-sm:
    manifest: examples/hit-sm.csv
    directory: $BEARINGBENCH_RECORDINGS/hit-sm
    credit: Harbin Institute of Technology, github.com/hitwzc/Bearing-datasets.
  adi:
    manifest: examples/adi.csv
    directory: $BEARINGBENCH_RECORDINGS/adi
    credit: Analog Devices, github.com/analogdevicesinc/CbM-Datasets.
  mfpt:
    manifest: examples/mfpt.csv
    directory: $BEARINGBENCH_RECORDINGS
    credit: Machinery Failure Prevention Technology and Eric Bechhoefer, CC BY-NC-SA 4.0.
