// The test gives the go command a copy of Gale's requirements, with -modfile.
module example.com/words
