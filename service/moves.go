package service

// CheckMove allows any move, since callers find a port wherever it is.
func (*portSpout[Req, Resp]) CheckMove() error { return nil }
