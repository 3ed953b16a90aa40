"""The linear NOTEARS methods. The nonlinear ones need PyTorch, which is not installed."""
