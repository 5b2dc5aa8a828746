"""The tables and the plot of docs/performance.md, from what scripts/performance measured."""
