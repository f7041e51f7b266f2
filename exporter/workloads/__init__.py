"""Works out which pods a workload wants, with one adapter for each kind."""
