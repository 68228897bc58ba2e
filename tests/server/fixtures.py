server = worker = None
