"""What each Snakemake rule does: a plan's steps, carried out."""
