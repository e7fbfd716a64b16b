#include <stbpf/channel.h>

int main(void)
{
	stbpf_channel_printf("%d-bit channel\n", (int)sizeof(void *) * 8);
	return 0;
}
