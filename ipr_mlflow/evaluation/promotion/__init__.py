"""Whether a challenger may replace the champion: the gate, its test rows, the backtest."""
