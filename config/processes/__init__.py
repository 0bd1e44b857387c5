"""Starting, supervising and stopping the web, worker and beat processes."""
