/* The channel header as C++ sees it. */
#include <stbpf/channel.h>

enum class Event {
	start = 3
};

int main(int argc, char **)
{
	const stbpf::ChannelSpan span("main");

	stbpf_channel_words(Event::start, argc, sizeof(int), 2U);
	stbpf_channel_words(4);
}
