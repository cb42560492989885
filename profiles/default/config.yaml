# Snakemake applies this file to every run from this directory.

# One failed experiment does not stop the others.
keep-going: true
# Keys in the paths decide what is out of date, and checksum files what is complete.
rerun-triggers: [mtime]
rerun-incomplete: true
# The workflow takes its own lock, which a killed run does not leave behind.
nolock: true
# Starts a job at once, where the default solver takes a second to choose it.
scheduler: greedy
