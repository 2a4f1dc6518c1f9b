/* Includes every header of src/base, the utilities that the rest of the library is built on. */
#ifndef DLENV_BASE_H
#define DLENV_BASE_H

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "dlenv/base/arena.h"
#include "dlenv/base/context.h"
#include "dlenv/base/embed.h"
#include "dlenv/base/error.h"
#include "dlenv/base/event.h"
#include "dlenv/base/json.h"
#include "dlenv/base/map.h"
#include "dlenv/base/names.h"
#include "dlenv/base/sha256.h"
#include "dlenv/base/str.h"

#define DLENV_VERSION "0.2.0"

#endif
