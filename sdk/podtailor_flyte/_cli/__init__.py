"""The `podtailor-flyte` command. Each subcommand imports Flyte's SDK only when it runs."""
