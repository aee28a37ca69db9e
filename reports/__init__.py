"""Terminal, HTML, JSON, plots, Perfetto and tables. They present an `Analysis`; they decide nothing."""
