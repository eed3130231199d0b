"""Lab values, from the moment that a sample is drawn to the alarm `bias`. In that order:

grab_samples  A person marks that a sample is drawn, so that a sheet needs only its name.
sheet_rows    A sheet or an analyser's export is read, for what `wanted` says that the monitor takes.
routing       Each value goes to its own vessel's monitor.
importing     It is stored with its sampling time, unless `earlier` has it already.
joining       It is joined to the result of that time, whenever there is one.
bias          The latest differences raise and clear the alarm.
collected     Says how much there is to train a model on.
"""
