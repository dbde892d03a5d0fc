/* Different functions of one binary that have the same name, such as static ones. */
#pragma once

#include "model/model.h"

/* Renames them by where they are defined, as "helper [a.c]". Every view and output goes by names,
 * so each then keeps them apart. */
void namesakes_rename(struct model *model);
