profcore_plugin(output-scrape LINK http views dep::microhttpd $<$<PLATFORM_ID:Windows>:ws2_32>)
