/* Giving names to a profile's addresses. */
#pragma once

#include "model/model.h"

/* Gives every location a frame. A file that is gone or has changed is named in a note, and its
 * code is shown as offsets. */
void profile_symbolize(struct model *model);
