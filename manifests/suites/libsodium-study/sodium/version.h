/* Owns the path at which sodium.h looks for a header that upstream's build would copy there. */
#include "../../source/builds/msvc/version.h"
