profcore_plugin(output-otlp-push NEEDS curl LINK upload views)
