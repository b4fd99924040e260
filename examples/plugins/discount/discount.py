#!/usr/bin/env python3
import esbnode
from esbnode import Fault, Message


class Settings(esbnode.Settings):
    percent: int = 10
    """How much to take off."""


class Discount(esbnode.Service):
    settings: Settings

    async def serve(self, request: Message) -> Message:
        quote = (await self.call("quote", Message(request.body))).json()
        if quote["count"] < 3:
            raise Fault("too-few", "a discount starts at three items")
        quote["totalCents"] -= quote["totalCents"] * self.settings.percent // 100
        return Message.from_json(quote)


if __name__ == "__main__":
    esbnode.run("discount", service=Discount, version="1.0")
