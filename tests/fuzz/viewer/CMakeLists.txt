profcore_fuzzer(viewer-request LINK viewer-firefox-objects)
