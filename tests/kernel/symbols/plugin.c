#include "mark.h"

long plugin_entry(void)
{
	return NAMED(NAME, outer)();
}
