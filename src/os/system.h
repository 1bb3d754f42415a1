// Which system this is. The code that serves it is in posix/ or in windows/.
#pragma once

namespace ferry::os {

// `plain_posix` uses nothing that only one system has.
enum class System { gnu_linux, macos, plain_posix, windows };

System this_system();

// Whether this is an Arm processor with the dot product of bytes, which only the system can tell.
bool has_arm_dot_product();

// Sleeps for less than a millisecond. On Windows, an ordinary sleep takes up to 16.
void nap(int microseconds);

}  // namespace ferry::os
