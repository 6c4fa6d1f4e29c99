package launch

import "os"

var stopSignals = []os.Signal{os.Interrupt}

func killOwnGroup() {}
