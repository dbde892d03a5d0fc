#include "collect/sampler/sampler.h"

struct sampler sampler;
