"""What people look at: contact sheets, plots and the evaluation report."""
