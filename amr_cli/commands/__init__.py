"""The command line. Commands parse, call and print; heavy imports wait until one runs."""
