# Stands in for R's own rules; see tools/cross-build.
CXXFLAGS = -std=gnu++17 -O0 -g0

objects: $(OBJECTS) $(WORKER_OBJECTS)

%.o: %.cpp
	$(CXX) $(PKG_CPPFLAGS) $(HEADERS) $(PKG_CXXFLAGS) $(CXXFLAGS) -c $< -o $@
