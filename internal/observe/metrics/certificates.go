package metrics

import "time"

// Certificates adds when each certificate of the serving process expires.
func (s *Set) Certificates(expiries map[string]time.Time) {
	for name, at := range expiries {
		s.Gauge("gale_certificate_expiry_timestamp_seconds", "When a certificate that is in use expires.", Labels{"certificate", name}, float64(at.Unix()))
	}
}
