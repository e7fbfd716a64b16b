/* The stbpf headers do not compile without -g, so this does without them. */
__attribute__((section("raw_tp/sched_process_exec"))) int on_exec(void *ctx)
{
	return 0;
}
