"""One module for each rule. A stage reads its inputs, calls the package and writes results."""
