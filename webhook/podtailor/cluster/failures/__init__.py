"""`--watch-failures`: remembers how task pods ended, so that a retry can be told why it is needed."""
