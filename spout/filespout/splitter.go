package filespout

import "bytes"

// splitter cuts text into lines, however the text is cut into blocks.
type splitter struct {
	limit   int
	partial []byte // the start of a line: at most limit bytes, and one to show that there are more
	afterCR bool   // so an LF that follows ends no line
}

// eachLine takes a line, or only the start of one that is too long.
type eachLine func(text []byte, tooLong bool)

func (s *splitter) split(block []byte, each eachLine) {
	for len(block) > 0 {
		if s.afterCR && block[0] == '\n' {
			block = block[1:]
		}
		s.afterCR = false
		end := lineEnd(block)
		if end < 0 {
			s.keep(block)
			return
		}
		text := block[:end]
		if len(s.partial) > 0 {
			s.keep(text)
			text, s.partial = s.partial, s.partial[:0]
		}
		s.afterCR, block = block[end] == '\r', block[end+1:]
		s.yield(text, each)
	}
}

// finish ends a last line that has no ending.
func (s *splitter) finish(each eachLine) {
	if text := s.partial; len(text) > 0 {
		s.partial = nil
		s.yield(text, each)
	}
}

func (s *splitter) yield(text []byte, each eachLine) {
	n := min(len(text), s.limit)
	each(text[:n:n], n < len(text))
}

func (s *splitter) keep(text []byte) {
	if room := s.limit - len(s.partial); len(text) > room {
		text = text[:room+1]
	}
	s.partial = append(s.partial, text...)
}

// lineEnd is bytes.IndexAny for CR and LF, but much quicker.
func lineEnd(block []byte) int {
	lf := bytes.IndexByte(block, '\n')
	if lf >= 0 {
		block = block[:lf]
	}
	if cr := bytes.IndexByte(block, '\r'); cr >= 0 {
		return cr
	}
	return lf
}
