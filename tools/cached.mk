# R reads this after its own settings; see tools/with-r.
CXX17 := ccache $(CXX17)
