"""What every stage uses: errors, files, arrays, time, threads and progress."""
