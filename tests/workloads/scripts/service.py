"""An asyncio service that parses its requests and hands the arithmetic to a thread. Runs until killed."""
import asyncio
import json
import re

import numpy

MATRIX = numpy.random.rand(400, 400)
REQUEST = json.dumps([{"id": number, "text": f"user {number} wrote some words"} for number in range(4000)])


def multiply():
    return (MATRIX @ MATRIX).sum()


def parse(request):
    records = json.loads(request)
    return [re.findall(r"\w+", record["text"]) for record in records]


async def serve():
    while True:
        parse(REQUEST)
        await asyncio.to_thread(multiply)


asyncio.run(serve())
